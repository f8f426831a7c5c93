// colinmarc/hdfs as a driver (see driver.py): URL. It also takes `tour URL`, of a new folder.
package main

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

func main() {
	url := os.Args[1]
	client, err := hdfs.New(strings.TrimPrefix(url, "hdfs://"))
	if err != nil {
		log.Fatal(err)
	}
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		words := strings.Split(requests.Text(), "\t")
		verdict := "ok"
		text, err := answer(client, words[0], strings.TrimPrefix(words[1], url), words[len(words)-1])
		if err != nil {
			verdict, text = "error", err.Error()
		}
		fmt.Println(verdict, base64.StdEncoding.EncodeToString([]byte(text)))
	}
}

func answer(client *hdfs.Client, request, path, local string) (string, error) {
	switch request {
	case "tour":
		return tour(client, path)
	case "read":
		return "", client.CopyToLocal(path, local)
	}
	content, err := os.ReadFile(local)
	if err != nil {
		return "", err
	}
	if request == "append" {
		return "", store(client.Append, path, content)
	}
	return "", store(client.Create, path, content)
}

func store(open func(string) (*hdfs.FileWriter, error), path string, content []byte) error {
	file, err := open(path)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// Makes the calls on names, and tells what it then sees.
func tour(client *hdfs.Client, folder string) (string, error) {
	a, b, c := folder+"/a", folder+"/b", folder+"/c"
	err := errors.Join(
		client.MkdirAll(folder+"/sub", 0o750),
		store(client.Create, a, []byte("1234567")),
		store(client.Create, b, []byte("1")),
		client.CreateEmptyFile(c),
		client.Rename(a, b),
		client.Remove(c),
		second(client.Truncate(b, 5)),
		client.SetXAttr(b, "user.color", "red"),
		client.Chmod(b, 0o600),
		client.Chown(b, "ann", "staff"),
		client.Chtimes(b, time.Unix(8, 0), time.Unix(7, 0)),
		second(client.StatFs()),
	)
	if _, missing := client.Stat(c); !os.IsNotExist(missing) {
		err = errors.Join(err, fmt.Errorf("the stat of a missing file gave %v", missing))
	}
	entries, listErr := client.ReadDir(folder)
	totals, totalsErr := client.GetContentSummary(folder)
	xattrs, xattrsErr := client.ListXAttrs(b)
	if err = errors.Join(err, listErr, totalsErr, xattrsErr); err != nil {
		return "", err
	}
	if len(entries) != 2 || xattrs["user.color"] != "red" {
		return "", fmt.Errorf("found %v and %v", entries, xattrs)
	}
	file := entries[0].(*hdfs.FileInfo)
	return fmt.Sprintf("%s %s %o %s %s %d %d %d %d", file.Name(), entries[1].Name(),
		file.Mode().Perm(), file.Owner(), file.OwnerGroup(), file.ModTime().UnixMilli(),
		file.Size(), totals.FileCount(), totals.DirectoryCount()), nil
}

func second[T any](_ T, err error) error {
	return err
}
