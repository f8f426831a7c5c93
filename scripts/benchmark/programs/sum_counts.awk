# The reducer and combiner of word count. Joining "" makes awk compare words as text.
$1 "" != word { if (NR > 1) print word "\t" sum; word = $1 ""; sum = 0 }
{ sum += $2 }
END { if (NR > 0) print word "\t" sum }
