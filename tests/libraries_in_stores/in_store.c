// In each folder that is named: builds a fileset, updates it under a reader, and enriches a file.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fileset.h"

#define CHECK(holds) check(holds, __LINE__)
#define OK(call) CHECK((call) == FILESET_STATUS_OK)

static void check(bool holds, int line) {
  if (!holds) {
    fprintf(stderr, "in_store.c:%d: failed; the last error was: %s\n", line, fileset_error());
    exit(1);
  }
}

static const char *value_of(FilesetCursor *cursor, const char *key) {
  FilesetRows found;
  OK(fileset_get(cursor, &key, 1, NULL, &found));
  return found.rows ? found.values[0].text : "miss";
}

int main(int count, char **folders) {
  for (int folder = 1; folder < count; folder++) {
    char url[256], output[256];
    snprintf(url, sizeof url, "%s/c.fs", folders[folder]);
    snprintf(output, sizeof output, "%s/out.parquet", folders[folder]);

    FilesetCursor *cursor;
    CHECK(fileset_cursor_open(url, NULL, &cursor) != FILESET_STATUS_OK);
    OK(fileset_build("rows.csv", url, "{\"key\": \"id:int\"}", NULL));
    OK(fileset_cursor_open(url, NULL, &cursor));
    OK(fileset_update(url, "changes.csv", NULL, NULL, NULL));
    CHECK(!strcmp(value_of(cursor, "7"), "v7") && !strcmp(value_of(cursor, "0"), "miss"));
    bool moved;
    OK(fileset_cursor_reload(cursor, &moved));
    CHECK(moved && !strcmp(value_of(cursor, "7"), "new"));
    fileset_cursor_close(cursor);

    FilesetStage *stage;
    OK(fileset_open(url, "{\"on_miss\": \"drop\"}", &stage));
    OK(fileset_probe_file(stage, "keys.csv", output, NULL));
    fileset_close(stage);
    OK(fileset_cursor_open(output, "{\"key\": \"id\"}", &cursor));
    CHECK(!strcmp(value_of(cursor, "43210"), "v43210") && !strcmp(value_of(cursor, "0"), "miss"));
    fileset_cursor_close(cursor);
  }
  return count < 2;
}
