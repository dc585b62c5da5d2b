// Every call, as a C program makes it. It runs in an empty folder.

#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fileset.h"

#define OK(call) FAILS(call, FILESET_STATUS_OK, "")
#define FAILS(call, status, words) expect(call, status, words, __LINE__)

static void expect(FilesetStatus got, FilesetStatus wanted, const char *words, int line) {
  if (got != wanted || !strstr(fileset_error(), words)) {
    fprintf(stderr, "line %d: status %d, not %d: %s\n", line, got, wanted, fileset_error());
    exit(1);
  }
}

static void save(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void has(char *json, const char *part) {
  assert(strstr(json, part));
  fileset_free(json);
}

// Whether the one match of `key` starts with the value `wanted`. NULL wants a miss.
static bool gives(FilesetCursor *cursor, const char *key, const char *wanted) {
  FilesetRows found;
  OK(fileset_get(cursor, &key, 1, NULL, &found));
  return wanted ? found.rows == 1 && strcmp(found.values[0].text, wanted) == 0 : found.rows == 0;
}

// A stream of one batch with one text column, "id". It owns none of its buffers.
typedef struct {
  int64_t rows;
  int32_t offsets[4];
  const char *bytes;
  bool sent, fails;
  const void *buffers[3], *no_buffers[1];
  struct ArrowSchema field, *fields[1];
  struct ArrowArray column, *columns[1];
} Ids;

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = NULL; }
static const char *last_error(struct ArrowArrayStream *stream) { return stream ? "disk on fire" : NULL; }

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
  Ids *ids = stream->private_data;
  ids->field = (struct ArrowSchema){.format = "u", .name = "id", .release = release_schema};
  ids->fields[0] = &ids->field;
  *out = (struct ArrowSchema){
      .format = "+s", .name = "", .n_children = 1, .children = ids->fields, .release = release_schema};
  return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
  Ids *ids = stream->private_data;
  out->release = NULL;
  if (ids->sent) return ids->fails ? EIO : 0;
  ids->sent = true;
  ids->buffers[1] = ids->offsets;
  ids->buffers[2] = ids->bytes;
  ids->column = (struct ArrowArray){
      .length = ids->rows, .n_buffers = 3, .buffers = ids->buffers, .release = release_array};
  ids->columns[0] = &ids->column;
  *out = (struct ArrowArray){.length = ids->rows, .n_buffers = 1, .buffers = ids->no_buffers,
                             .n_children = 1, .children = ids->columns, .release = release_array};
  return 0;
}

static struct ArrowArrayStream stream_of(Ids *ids) {
  return (struct ArrowArrayStream){get_schema, get_next, last_error, release_stream, ids};
}

// Reads a stream to its end or its error, and releases it. Returns its rows, or -1.
static int64_t drain(struct ArrowArrayStream *stream) {
  int64_t rows = 0;
  struct ArrowArray batch;
  int failed;
  while (!(failed = stream->get_next(stream, &batch)) && batch.release) {
    rows += batch.length;
    batch.release(&batch);
  }
  assert(!failed || (stream->get_last_error(stream) && stream->get_next(stream, &batch)));
  stream->release(stream);
  return failed ? -1 : rows;
}

static FilesetStatus probe(FilesetStage *stage, Ids *ids, int64_t rows, char **stats) {
  struct ArrowArrayStream stream = stream_of(ids);
  FilesetRun *run;
  OK(fileset_probe(stage, &stream, &stream, &run));
  assert(drain(&stream) == rows);
  return fileset_finish(run, stats);
}

static void streams_are_checked_and_counted(void) {
  static Ids good = {.rows = 3, .offsets = {0, 2, 3, 4}, .bytes = "4257"};
  static Ids unreadable = {.rows = 1, .offsets = {0, 1}, .bytes = "x"};
  static Ids not_utf8 = {.rows = 1, .offsets = {0, 1}, .bytes = "\xff"};
  static Ids disordered = {.rows = 3, .offsets = {0, 900, 1, 2}, .bytes = "42"};
  static Ids broken = {.rows = 1, .offsets = {0, 1}, .bytes = "7", .fails = true};
  FilesetStage *stage;
  char *stats;
  OK(fileset_open("c.fs", "{\"on_miss\": \"drop\", \"threads\": 2}", &stage));
  OK(probe(stage, &good, 2, &stats));
  has(stats, "\"rows_in\":3,\"rows_out\":2");
  FAILS(probe(stage, &unreadable, -1, &stats), FILESET_STATUS_BAD_VALUE, "\"x\"");
  assert(!stats);
  FAILS(probe(stage, &not_utf8, -1, NULL), FILESET_STATUS_TABLE, "malformed");
  FAILS(probe(stage, &disordered, -1, NULL), FILESET_STATUS_TABLE, "malformed");
  FAILS(probe(stage, &broken, -1, NULL), FILESET_STATUS_TABLE, "disk on fire");

  struct ArrowArrayStream input = stream_of(&good), output;
  FAILS(fileset_probe(NULL, &input, &output, NULL), FILESET_STATUS_USAGE, "stage is NULL");
  assert(!input.release && !output.release);
  FAILS(fileset_probe(stage, &input, &output, NULL), FILESET_STATUS_TABLE, "has been read");

  FilesetRun *run;
  OK(fileset_dump("c.fs", NULL, &input));
  OK(fileset_probe(stage, &input, &output, &run));
  fileset_close(stage);
  FAILS(fileset_finish(run, NULL), FILESET_STATUS_USAGE, "to its end");
  OK(fileset_build_arrow(&output, "copy.fs", "{\"key\": \"name\"}", &stats));
  has(stats, "\"rows\":2");
  OK(fileset_dump("copy.fs", NULL, &input));
  OK(fileset_update_arrow("copy.fs", NULL, &input, "{\"min_rows\": 0}", NULL));
  OK(fileset_dump("copy.fs", NULL, &input));
  assert(drain(&input) == 0);
}

static void generations_move_only_on_reload(void) {
  FilesetCursor *direct, *clone, *staged, *following, *pinned;
  bool moved;
  uint64_t generation;
  char *json;
  OK(fileset_cursor_open("c.fs", NULL, &direct));
  OK(fileset_cursor_clone(direct, &clone));
  OK(fileset_cursor_open("c.fs", "{\"select\": \"name:who\"}", &staged));
  OK(fileset_cursor_open("c.fs", "{\"reload\": true}", &following));
  OK(fileset_cursor_open("c.fs@1", NULL, &pinned));
  assert(strcmp(fileset_cursor_column(staged, 0), "who") == 0 && !fileset_cursor_column(staged, 1));

  save("new.csv", "id,name\n42,Initech\n");
  save("gone.csv", "id\n7\n");
  OK(fileset_update("c.fs", "new.csv", "gone.csv", "{\"keep\": 5}", NULL));
  assert(gives(direct, "42", "Globex") && gives(staged, "42", "Globex"));
  assert(gives(following, "42", "Initech"));
  FilesetCursor *all[] = {direct, staged, pinned};
  for (int each = 0; each < 3; each++) {
    OK(fileset_cursor_reload(all[each], &moved));
    assert(moved == (all[each] != pinned));
  }
  assert(gives(clone, "42", "Initech") && gives(staged, "42", "Initech") && gives(direct, "7", NULL));
  assert(gives(pinned, "7", "Acme"));

  OK(fileset_rollback("c.fs", &generation));
  assert(generation == 1);
  OK(fileset_cursor_reload(clone, NULL));
  assert(gives(direct, "7", "Acme"));
  OK(fileset_compact("c.fs", NULL, NULL));
  OK(fileset_verify("c.fs", NULL));
  OK(fileset_info("c.fs", &json));
  has(json, "\"key\":[\"id:int\"]");
  FilesetCursor *opened[] = {direct, clone, staged, following, pinned, NULL};
  for (int each = 0; each < 6; each++) fileset_cursor_close(opened[each]);
}

static void jobs_serve_files_and_rows(void) {
  FilesetStage *stage;
  FilesetCursor *cursor;
  FilesetRows found;
  char *stats;
  bool moved;
  save("cities.csv", "name,city\nGlobex,Oslo\n");
  save("job.toml", "[[lookup]]\nreference = 'c.fs'\n[[lookup]]\nreference = 'cities.csv'\non = 'name'\n");
  OK(fileset_open_job("job.toml", NULL, &stage));
  OK(fileset_reload(stage, &moved));
  assert(!moved);
  OK(fileset_probe_file(stage, "c.csv", "out.parquet", &stats));
  has(stats, "\"rows_out\":2");
  OK(fileset_stage_cursor(stage, (const char *[]){"id"}, 1, &cursor));
  fileset_close(stage);
  OK(fileset_get(cursor, (const char *[]){"42"}, 1, NULL, &found));
  assert(found.rows == 1 && found.columns == 2 && strcmp(found.values[1].text, "Oslo") == 0);
  fileset_cursor_close(cursor);

  OK(fileset_cursor_open("cities.csv", "{\"key\": \"name:nocase\"}", &cursor));
  assert(gives(cursor, "GLOBEX", "Oslo") && gives(cursor, "Acme", NULL));
  fileset_cursor_close(cursor);
}

static void an_answer_can_be_the_next_key(void) {
  FilesetCursor *cursor;
  FilesetRows found;
  save("tree.csv", "id,parent\nleaf,branch\nbranch,root\n");
  OK(fileset_build("tree.csv", "tree.fs", "{\"key\": \"id\"}", NULL));
  OK(fileset_cursor_open("tree.fs", NULL, &cursor));
  OK(fileset_get_sized(cursor, &(FilesetValue){"leaflet", 4}, 1, NULL, &found));
  OK(fileset_get_sized(cursor, found.values, 1, NULL, &found));
  assert(found.rows == 1 && found.values[0].length == 4 && strcmp(found.values[0].text, "root") == 0);
  fileset_cursor_close(cursor);
}

static void an_answer_can_be_the_next_point(void) {
  FilesetCursor *cursor;
  FilesetRows found;
  save("steps.csv", "from,next\n1,20\n20,300\n");
  OK(fileset_build("steps.csv", "steps.fs", "{\"as_of\": \"from:int\"}", NULL));
  OK(fileset_cursor_open("steps.fs", "{\"select\": \"next\"}", &cursor));
  OK(fileset_get(cursor, NULL, 0, "5", &found));
  OK(fileset_get_sized(cursor, NULL, 0, found.values, &found));
  assert(found.rows == 1 && strcmp(found.values[0].text, "300") == 0);
  OK(fileset_history(cursor, NULL, 0, &found));
  assert(found.rows == 2 && strcmp(found.values[0].text, "20") == 0);
  fileset_cursor_close(cursor);
}

// Both filesets are at generation 1.
static void a_reload_follows_a_folder_that_was_switched(void) {
  FilesetCursor *cursor;
  bool moved;
  save("other.csv", "id,name\n7,Other\n");
  OK(fileset_build("c.csv", "live.fs", "{\"key\": \"id\"}", NULL));
  OK(fileset_build("other.csv", "other.fs", "{\"key\": \"id\"}", NULL));
  OK(fileset_cursor_open("live.fs", NULL, &cursor));
  assert(rename("live.fs", "aside.fs") == 0 && rename("other.fs", "live.fs") == 0);
  OK(fileset_cursor_reload(cursor, &moved));
  assert(moved && gives(cursor, "7", "Other"));
  fileset_cursor_close(cursor);
}

static void *ask_often(void *shared) {
  FilesetCursor *own;
  OK(fileset_cursor_clone(shared, &own));
  for (int round = 0; round < 2000; round++) assert(gives(own, "7", "Acme") && gives(own, "8", NULL));
  assert(fileset_error()[0] == 0);
  fileset_cursor_close(own);
  return NULL;
}

static void mistakes_are_errors(void) {
  FilesetCursor *cursor;
  FilesetStage *stage;
  FilesetRows found;
  const char *two[] = {"x", "\xff"};
  FAILS(fileset_open("none.fs", NULL, &stage), FILESET_STATUS_NOT_FOUND, "none.fs");
  assert(!stage);
  FAILS(fileset_open(NULL, NULL, &stage), FILESET_STATUS_USAGE, "reference is NULL");
  FAILS(fileset_open("c.fs", NULL, NULL), FILESET_STATUS_USAGE, "stage is NULL");
  FAILS(fileset_open("c.fs", "{", &stage), FILESET_STATUS_USAGE, "JSON");
  FAILS(fileset_open("c.fs", "{\"selct\": 1}", &stage), FILESET_STATUS_USAGE, "selct");
  FAILS(fileset_cursor_open("c.fs", "{\"on\": \"a\"}", &cursor), FILESET_STATUS_USAGE, "stage_cursor");
  FAILS(fileset_cursor_open("c.fs", "{\"stats\": \"s\"}", &cursor), FILESET_STATUS_USAGE, "whole input");
  save("twice.csv", "id\n1\n1\n");
  FAILS(fileset_build("twice.csv", "t.fs", "{\"key\": \"id\"}", NULL), FILESET_STATUS_DUPLICATE_KEY, "line 3");

  const char *both_ways[] = {NULL, "{\"max_age\": \"1h\"}"};
  for (int way = 0; way < 2; way++) {
    OK(fileset_cursor_open("c.fs", both_ways[way], &cursor));
    FAILS(fileset_get(cursor, two, 1, NULL, &found), FILESET_STATUS_BAD_VALUE, "\"x\"");
    assert(found.rows == 0 && gives(cursor, NULL, NULL) && gives(cursor, " 007", "Acme"));
    FAILS(fileset_get(cursor, two + 1, 1, NULL, &found), FILESET_STATUS_USAGE, "UTF-8");
    FAILS(fileset_get(cursor, two, 0, NULL, &found), FILESET_STATUS_USAGE, "not 0");
    FAILS(fileset_get(cursor, NULL, 1, NULL, &found), FILESET_STATUS_USAGE, "NULL");
    FAILS(fileset_get(cursor, two, 1, "1", &found), FILESET_STATUS_USAGE, "as_of");

    pthread_t threads[3];
    for (int each = 0; each < 3; each++) assert(!pthread_create(&threads[each], NULL, ask_often, cursor));
    for (int each = 0; each < 3; each++) assert(!pthread_join(threads[each], NULL));
    fileset_cursor_close(cursor);
  }
}

int main(void) {
  assert(strchr(fileset_version(), '.'));
  save("c.csv", "id,name\n7,Acme\n42,Globex\n");
  OK(fileset_build("c.csv", "c.fs", "{\"key\": \"id:int\"}", NULL));
  streams_are_checked_and_counted();
  generations_move_only_on_reload();
  jobs_serve_files_and_rows();
  an_answer_can_be_the_next_key();
  an_answer_can_be_the_next_point();
  a_reload_follows_a_folder_that_was_switched();
  mistakes_are_errors();
  return 0;
}
