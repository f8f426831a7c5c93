//! The options of `sortd run sort`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sort {
    /// How lines, and keys with no type of their own, compare [default: number; with -k, text]
    #[arg(long, value_enum)]
    pub by: Option<By>,
    /// The same as --by number
    #[arg(short, long, alias = "numeric-sort", conflicts_with = "by")]
    pub numeric: bool,
    /// Put the greatest first
    #[arg(short, long)]
    pub reverse: bool,
    /// Keep only the first of the records that compare equal
    #[arg(short, long)]
    pub unique: bool,
    /// Compare text as if a to z were capitals
    #[arg(short = 'f', long)]
    pub ignore_case: bool,
    /// Ignore the blanks at the start of a text key
    #[arg(short = 'b', long)]
    pub ignore_leading_blanks: bool,
    /// Changes nothing: equal records always keep their order
    #[arg(short, long)]
    pub stable: bool,

    /// A key as GNU sort writes it, F[.C][,F[.C]], with any of b, f, n and r; may repeat
    #[arg(short = 'k', value_name = "KEY", conflicts_with_all = ["key", "jsonl"], help_heading = KEYS)]
    pub fields: Vec<String>,
    /// A column or field by its name; may repeat
    #[arg(long, value_name = "NAME[:number|text][:desc]", help_heading = KEYS)]
    pub key: Vec<String>,
    /// What lies between fields [default: blanks; in a table, found from its header]
    #[arg(short = 't', long, alias = "field-separator", value_name = "SEP", value_parser = one_byte, help_heading = KEYS)]
    pub separator: Option<u8>,
    /// The input is a table, whose cells may be quoted
    #[arg(long, help_heading = KEYS)]
    pub csv: bool,
    /// The input has one JSON object a line
    #[arg(long, conflicts_with_all = ["csv", "header", "separator"], help_heading = KEYS)]
    pub jsonl: bool,
    /// Each file starts with a header, and so will each part
    #[arg(long, help_heading = KEYS)]
    pub header: bool,

    /// Read 1,5 as one and a half
    #[arg(long, help_heading = NUMBERS)]
    pub decimal_comma: bool,
    /// The mark between groups of digits, as in 1,200; a point implies --decimal-comma
    #[arg(long, value_name = "MARK", help_heading = NUMBERS)]
    pub thousands: Option<char>,
    /// A sign to ignore before or after a number, such as $ or %
    #[arg(long, value_name = "SIGN", help_heading = NUMBERS)]
    pub currency: Option<String>,

    /// Write only the first N records
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Only check that the inputs are in order; takes no OUTPUT
    #[arg(short, long, conflicts_with_all = ["limit", "on_error"])]
    pub check: bool,
    /// What a bad record does
    #[arg(long, value_enum, default_value_t)]
    pub on_error: OnError,
}

const KEYS: &str = "Keys";
const NUMBERS: &str = "Numbers";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    /// By exact value: 9, 10, 1e3
    Number,
    /// Byte by byte, as `LC_ALL=C sort` does
    Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    /// It fails the job
    #[default]
    Fail,
    /// It goes to the output's _rejected
    Skip,
}

fn one_byte(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        b"\\0" => Ok(0),
        [byte] if *byte != b'\n' => Ok(*byte),
        _ => Err("a separator is one ASCII character, or \\t for a tab"),
    }
}
