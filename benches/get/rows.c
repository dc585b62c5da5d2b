// The C side of the `row:c` workload: rows fileset|sqlite PATH KEYS
// Prints "ready". Then, for each line of standard input, looks every key up as text, reads each value
// as text, and prints the hits and a checksum.

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fileset.h"

static FilesetCursor *cursor;
static sqlite3_stmt *query;

static void check(bool succeeded, const char *call) {
  if (!succeeded) {
    fprintf(stderr, "%s failed. %s\n", call, fileset_error());
    exit(1);
  }
}

static unsigned long of_text(const char *text, size_t length) {
  return text ? length + 256 * text[0] : 0;
}

static bool from_fileset(const char *key, unsigned long *checksum) {
  FilesetRows found;
  check(fileset_get(cursor, &key, 1, NULL, &found) == FILESET_STATUS_OK, "fileset_get");
  for (size_t at = 0; at < found.rows * found.columns; at++) {
    *checksum += of_text(found.values[at].text, found.values[at].length);
  }
  return found.rows > 0;
}

static bool from_sqlite(const char *key, unsigned long *checksum) {
  sqlite3_reset(query);
  sqlite3_bind_int64(query, 1, atoll(key));
  bool hit = sqlite3_step(query) == SQLITE_ROW;
  for (int at = 1; hit && at < sqlite3_column_count(query); at++) {
    const char *text = (const char *)sqlite3_column_text(query, at);
    *checksum += of_text(text, sqlite3_column_bytes(query, at));
  }
  return hit;
}

int main(int count, char **arguments) {
  check(count == 4, "reading the arguments");
  if (strcmp(arguments[1], "fileset") == 0) {
    check(fileset_cursor_open(arguments[2], NULL, &cursor) == FILESET_STATUS_OK, "opening");
  } else {
    sqlite3 *database;
    check(!sqlite3_open(arguments[2], &database) &&
              !sqlite3_exec(database, "PRAGMA mmap_size = 2000000000; BEGIN", NULL, NULL, NULL) &&
              !sqlite3_prepare_v2(database, "SELECT * FROM r WHERE id = ?", -1, &query, NULL),
          "opening");
  }
  FILE *keys = fopen(arguments[3], "r");
  check(keys, "opening the keys");
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {
    unsigned long hits = 0, checksum = 0;
    rewind(keys);
    for (char key[32]; fgets(key, sizeof key, keys);) {
      key[strcspn(key, "\n")] = 0;
      hits += (cursor ? from_fileset : from_sqlite)(key, &checksum);
    }
    printf("%lu %lx\n", hits, checksum);
    fflush(stdout);
  }
  return 0;
}
