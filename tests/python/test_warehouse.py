"""The job of docs/warehouse.md over several nights, against the same load in DuckDB."""

import datetime as dt
import json
import random
import re
from pathlib import Path

import duckdb
from command import ROOT, run

NIGHTS, SALES = 4, 20_000
FIRST_DAY = dt.date(2024, 3, 1)

DIMENSIONS = f"""
CREATE TABLE dates AS SELECT day::DATE AS day, strftime(day, '%Y%m%d')::INT AS date_key
    FROM range(DATE '{FIRST_DAY}', DATE '{FIRST_DAY}' + {NIGHTS}, INTERVAL 1 DAY) AS days(day);
CREATE TABLE customers AS
    SELECT n AS account, 'zoë' || n || '@example.com' AS email, 1000 + n AS customer_key
    FROM range(300) AS numbers(n);
CREATE TABLE products AS
    SELECT 'p' || n AS sku, CASE WHEN n % 10 = 0 THEN DATE '{FIRST_DAY}' + 1 END AS valid_from,
        NULL::DATE AS valid_to, n + 1 AS product_key, 'product ' || n AS name
    FROM range(200) AS numbers(n);
COPY dates TO 'dates.csv'; COPY customers TO 'customers.csv'; COPY products TO 'products.csv';
"""

INFER = """
CREATE OR REPLACE TABLE dated AS
    SELECT sales.*, day, date_key FROM sales JOIN dates ON day = date(sold_at);
CREATE OR REPLACE TABLE inferred AS
    SELECT sku, NULL::DATE AS valid_from, NULL::DATE AS valid_to,
        (SELECT max(product_key) FROM products) + row_number() OVER (ORDER BY min(n)) AS product_key,
        'inferred' AS name
    FROM dated WHERE sku NOT IN (SELECT sku FROM products) GROUP BY sku;
INSERT INTO products FROM inferred;
"""

FACTS = """
SELECT n, date_key, coalesce(a.customer_key, e.customer_key, -1), coalesce(product_key, -1)
FROM dated
LEFT JOIN customers AS a ON a.account = dated.account
LEFT JOIN customers AS e ON e.email = lower(dated.email)
LEFT JOIN products AS p ON p.sku = dated.sku
    AND day >= coalesce(valid_from, '-infinity') AND day < coalesce(valid_to, 'infinity')
ORDER BY n
"""

# Some inferred members get their names, and some products a new version from tomorrow.
CHANGE = """
CREATE OR REPLACE TABLE ended AS
    FROM products WHERE valid_to IS NULL AND product_key % 7 = {night}
        AND coalesce(valid_from, '-infinity') < DATE '{tomorrow}';
CREATE OR REPLACE TABLE changes AS
    SELECT * REPLACE (DATE '{tomorrow}' AS valid_to, 'named' AS name) FROM ended
    UNION ALL
    SELECT sku, DATE '{tomorrow}', NULL,
        (SELECT max(product_key) FROM products) + row_number() OVER (ORDER BY sku), 'newer'
    FROM ended;
DELETE FROM products WHERE product_key IN (SELECT product_key FROM ended);
INSERT INTO products FROM changes;
COPY changes TO 'changes.csv';
"""


def fileset(command, status=0):
    return run(*command.split(), status=status).stdout


def write_sales(rng, night):
    def sometimes(text):
        return text if rng.random() < 0.8 else ""

    lines = ["n,sold_at,account,email,sku"]
    for n in range(SALES):
        day = FIRST_DAY + dt.timedelta(night - rng.choice([0, 0, 0, 1, 2]))
        cells = [
            f"{day} {rng.randrange(24):02}:59:59",
            sometimes(str(rng.randrange(400))),
            sometimes(f"{rng.choice(['zoë', 'ZOË'])}{rng.randrange(400)}@example.com"),
            sometimes(f"p{rng.randrange(200 + 1500 * (night + 1))}"),
        ]
        lines.append(",".join([str(n), *cells]))
    Path("sales.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def test_the_documented_job_equals_the_load_in_duckdb():
    page = (ROOT / "docs" / "warehouse.md").read_text(encoding="utf-8").replace("\\\n", "")
    Path("load.toml").write_text(re.search(r"load\.toml <<'END'\n(.*?)\nEND", page, re.DOTALL)[1])
    rng, duck = random.Random(15), duckdb.connect()

    def rows(query):
        return duck.execute(query).fetchall()

    def members(source):
        return rows(
            f"SELECT (sku, valid_from, valid_to, product_key, name)::TEXT FROM {source} ORDER BY 1"
        )

    duck.execute(DIMENSIONS)
    for build in re.findall(r"^\$ fileset (build .*)", page, re.MULTILINE):
        fileset(build)
    for night in range(NIGHTS):
        write_sales(rng, night)
        duck.execute("CREATE OR REPLACE TABLE sales AS FROM 'sales.csv'")
        duck.execute(INFER)
        loaded = json.loads(fileset("info products.fs --json"))["generation"]
        for threads in [night + 1, 2]:
            fileset(
                f"probe --job load.toml sales.csv -o facts.csv --threads {threads} --memory 32M"
            )
            assert rows("SELECT n, date_key, customer_key, product_key FROM 'facts.csv'") == rows(
                FACTS
            )
        undated = "SELECT n FROM sales ANTI JOIN dated USING (n) ORDER BY n"
        assert rows("SELECT n::INT FROM 'undated.csv'") == rows(undated)
        fileset(f"diff products.fs@{loaded} products.fs --rows -o members.csv", status=1)
        assert members("'members.csv'") == members("inferred") != []

        duck.execute(CHANGE.format(night=night, tomorrow=FIRST_DAY + dt.timedelta(night + 1)))
        fileset("update products.fs changes.csv")
    fileset("dump products.fs -o all.csv")
    assert members("'all.csv'") == members("products")
