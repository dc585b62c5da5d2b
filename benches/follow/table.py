"""The table, its writers, and the processes that follow and probe it."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

FILESET = os.environ["FILESET_BIN"]
URL = os.environ["FILESET_TEST_POSTGRES"]
SOURCE = ["env:FILESET_TEST_POSTGRES", "--table", "followed"]
PSQL = ["psql", "-XAtq", "--set=ON_ERROR_STOP=1", URL]
# The row that carries the count of marks. No other writer touches it.
MARKED_KEY = 0
MARKS_A_SECOND = 100
ASK_EVERY_SECONDS = 0.005


def sql(*statements: str) -> str:
    commands = [f"--command={statement}" for statement in statements]
    return subprocess.run([*PSQL, *commands], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def running(*command: str | Path) -> Iterator["subprocess.Popen[bytes]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
        try:
            yield process
            if process.poll() is not None:
                raise SystemExit(f"{command[0]} ended early")
        finally:
            process.terminate()


@dataclass(frozen=True)
class Site:
    folder: Path
    rows: int

    @property
    def fileset(self) -> Path:
        return self.folder / "followed.fs"

    def load(self) -> None:
        """Makes the table, unless the server has it from an earlier run."""
        if sql("SELECT obj_description(to_regclass('followed'))").strip() == str(self.rows):
            return
        sql(
            "DROP TABLE IF EXISTS followed",
            "CREATE TABLE followed AS SELECT n::int8 AS id,"
            " 'customer ' || to_hex(hashint4(n)) AS name,"
            " (ARRAY['retail', 'trade', 'public', 'online'])[1 + n % 4] AS segment,"
            " (hashint4(n) % 10000000 / 100.0)::float8 AS score,"
            " date '2000-01-01' + n % 9000 AS joined"
            f" FROM (SELECT generate_series(0, {self.rows - 1})) AS numbers(n)",
            "ALTER TABLE followed ADD PRIMARY KEY (id)",
            f"COMMENT ON TABLE followed IS '{self.rows}'",
            "CHECKPOINT",
        )

    def follow(self, *flags: str | Path) -> list[str | Path]:
        return [FILESET, "follow", "--quiet", self.fileset, *SOURCE, *flags]

    @contextmanager
    def writing(self, rate: int, keys: int) -> Iterator[None]:
        """Commits so many changes a second, each alone, to random rows among the first keys."""
        script = self.folder / "change.sql"
        script.write_text(
            f"\\set id random(1, {keys - 1})\n"
            "UPDATE followed SET score = score + 1 WHERE id = :id;\n"
        )
        flags = ["--no-vacuum", "--protocol=prepared", "--client=8", "--time=86400"]
        with running("pgbench", *flags, f"--rate={rate}", f"--file={script}", URL):
            yield

    def change_in_bulk(self, changes: int) -> None:
        """Transactions of ten: eight updates, a delete and an insert, of random rows."""
        key = f"1 + floor(random() * {self.rows - 1})::int8"
        sql(
            "SET synchronous_commit = off",
            f"""DO $$ DECLARE chosen int8; old followed; BEGIN
                FOR round IN 1..{changes // 10} LOOP
                    FOR change IN 1..8 LOOP
                        chosen := {key};
                        UPDATE followed SET score = score + 1 WHERE id = chosen;
                    END LOOP;
                    chosen := {key};
                    DELETE FROM followed WHERE id = chosen RETURNING * INTO old;
                    INSERT INTO followed VALUES (chosen, old.name, old.segment, 0, old.joined);
                    COMMIT;
                END LOOP; END $$""",
            "SET synchronous_commit = on",
            f"UPDATE followed SET score = 0 WHERE id = {MARKED_KEY}",
        )


class Watch:
    """Commits numbered marks, and notes when a reloading probe first answers with each."""

    def __init__(self, probe: "subprocess.Popen[bytes]") -> None:
        self.probe = probe
        self.first_mark = int(time.time()) * MARKS_A_SECOND * 10
        self.sent: list[float] = []
        self.seen: list[float] = []
        self.is_asking = True

    def ask(self) -> None:
        assert self.probe.stdin
        self.probe.stdin.write(b"id\n")
        while self.is_asking:
            self.probe.stdin.write(b"%d\n" % MARKED_KEY)
            time.sleep(ASK_EVERY_SECONDS)

    def listen(self) -> None:
        assert self.probe.stdout
        with open(os.dup(self.probe.stdout.fileno()), "rb") as answers:
            next(answers)
            for answer in answers:
                count = int(float(answer.split(b",")[1])) - self.first_mark + 1
                self.seen += [time.monotonic()] * (count - len(self.seen))

    def mark(self, goes_on: Callable[[float], bool]) -> list[float]:
        """The delay of each mark, from before its statement is sent.

        `goes_on` is given the seconds so far.
        """
        with running(*PSQL) as psql:
            assert psql.stdin
            started, first = time.monotonic(), len(self.sent)
            while True:
                self.sent.append(time.monotonic())
                change = f"SET score = {self.first_mark + len(self.sent) - 1}"
                psql.stdin.write(f"UPDATE followed {change} WHERE id = {MARKED_KEY};\n".encode())
                seconds = (len(self.sent) - first) / MARKS_A_SECOND
                if not goes_on(seconds):
                    break
                time.sleep(max(0, started + seconds - time.monotonic()))
            while len(self.seen) < len(self.sent):
                if time.monotonic() > self.sent[-1] + 600:
                    raise SystemExit("a mark never reached the probe")
                time.sleep(0.01)
        return [seen - sent for sent, seen in zip(self.sent, self.seen, strict=True)][first:]


@contextmanager
def watching(site: Site) -> Iterator[Watch]:
    flags = ["--quiet", "--reload", "--select=score", "--batch-wait=1ms"]
    with running(FILESET, "probe", site.fileset, *flags) as probe:
        watch = Watch(probe)
        asker = threading.Thread(target=watch.ask)
        asker.start()
        threading.Thread(target=watch.listen, daemon=True).start()
        try:
            # A follower that starts has the server read some of its log again.
            watch.mark(lambda _: False)
            yield watch
        finally:
            watch.is_asking = False
            asker.join()
