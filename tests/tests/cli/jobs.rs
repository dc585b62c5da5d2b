//! Job files: several lookups in one pass.

use fileset_tests::{Sandbox, sandbox};
use serde_json::Value;

const RUN: &str = "fileset probe --job jobs/job.toml";
const CUSTOMER: &str = "[[lookup]]\nreference = '../customers.fs'\non = 'customer=id'\n";
const REGION: &str = "[[lookup]]\nreference = 'regions.csv'\non = 'region'\n";

/// Order `b` has no customer, and the customer of `c` has no known region.
fn with_job(job: &str) -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("customers.csv", "id,name,region\n1,Acme,n\n2,Globex,x\n");
    sandbox.write("jobs/regions.csv", "region,name\nn,North\n").write("jobs/job.toml", job);
    sandbox.write("orders.csv", "order,customer\na,1\nb,9\nc,2\nd,1\n");
    sandbox.ok("fileset build customers.csv -o customers.fs --key id:int");
    sandbox
}

#[test]
fn a_later_lookup_uses_an_earlier_ones_columns_and_defaults() {
    let job = format!("{CUSTOMER}default = {{ region = 'n' }}\n{REGION}on_miss = 'drop'\n");
    let expected =
        "order,customer,name,region,name_right\na,1,Acme,n,North\nb,9,,n,North\nd,1,Acme,n,North\n";
    let words = [
        "4 rows in, 3 rows out, 1 row dropped",
        "customers: 3 hits, 1 miss",
        "regions: 3 hits, 1 miss",
    ];
    for saved in [job.clone(), format!("\u{feff}{}", job.replace('\n', "\r\n"))] {
        assert_eq!(with_job(&saved).says(&format!("{RUN} orders.csv"), 0, &words).stdout, expected);
    }
}

#[test]
fn a_job_equals_the_same_lookups_in_a_pipe() {
    let first = "select = ['name:who', 'region']\nsource_column = 'by'\nmax_miss_rate = 25";
    let sandbox =
        with_job(&format!("{CUSTOMER}{first}\n{REGION}when = 'by=fileset'\ndefault = 'name=?'"));
    let piped = "fileset probe customers.fs --on customer=id --select name:who,region --source-column by \
        < orders.csv | fileset probe jobs/regions.csv --on region --when by=fileset --default name=?";
    let expected = "order,customer,who,region,by,name\na,1,Acme,n,fileset,North\nb,9,,,miss,\n\
        c,2,Globex,x,fileset,?\nd,1,Acme,n,fileset,North\n";
    assert_eq!([sandbox.ok(&format!("{RUN} < orders.csv")), sandbox.ok(piped)], [expected; 2]);
}

#[test]
fn each_lookup_may_have_its_own_rejects_beside_the_job_file() {
    let job = format!(
        "stats = 's.json'\n{CUSTOMER}rejects = 'c.csv'\n{REGION}rejects = 'r.csv'\nname = 'area'"
    );
    let sandbox = with_job(&job);
    sandbox.ok(&format!("{RUN} orders.csv"));
    let header = "order,customer,_row,_lookup,_reason";
    assert_eq!(sandbox.read("jobs/c.csv"), format!("{header}\nb,9,2,customers,miss\n"));
    assert_eq!(sandbox.read("jobs/r.csv"), format!("{header}\nc,2,3,area,miss\n"));
    assert!(sandbox.read("jobs/s.json").contains("\"rows_rejected\": 2"));
}

#[test]
fn shared_rejects_keep_input_order_and_numbers_through_chunks_and_dropped_rows() {
    const ROWS: usize = 120_000;
    let tagged = "[[lookup]]\nreference = 'tags.csv'\non = 'tag'\non_miss = 'drop'\n";
    let sandbox = with_job(&format!("{tagged}{CUSTOMER}{REGION}"));
    let line =
        |n: usize| format!("{n},{},{},{:>20}", [1, 9, 2][n % 3], n.is_multiple_of(7), "padding");
    let (mut input, mut rejects, mut kept) = (String::new(), String::new(), 0);
    for n in 1..=ROWS {
        input += &format!("{}\n", line(n));
        match n % 3 {
            _ if n.is_multiple_of(7) => {}
            0 => kept += 1,
            at => {
                rejects += &format!("{},{n},{},miss\n", line(n), ["customers", "regions"][at - 1])
            }
        }
    }
    sandbox
        .write("jobs/tags.csv", "tag\nfalse\n")
        .write("in.csv", format!("n,customer,tag,pad\n{input}"));
    for threads in [1, 4] {
        let flags = format!("-o out.csv --rejects r.csv --stats s.json --threads {threads}");
        sandbox.ok(&format!("{RUN} in.csv {flags}"));
        assert!(sandbox.read("r.csv").split_once('\n').unwrap().1 == rejects);
        assert_eq!(sandbox.read("out.csv").lines().count(), kept + 1);
        let stats: Value = serde_json::from_str(&sandbox.read("s.json")).unwrap();
        let counts =
            ["rows_in", "rows_out", "rows_dropped", "rows_rejected"].map(|it| stats[it].clone());
        assert_eq!(counts, [ROWS, kept, ROWS / 7, rejects.lines().count()]);
    }
}

#[test]
fn the_matches_of_an_earlier_lookup_are_rejected_together() {
    let all = "[[lookup]]\nreference = 'sites.csv'\non = 'customer'\non_duplicate = 'all'\non_miss = 'drop'\n";
    let sandbox = with_job(&format!("{all}{REGION}"));
    sandbox.write("jobs/sites.csv", "customer,region\n2,x\n2,n\n2,y\n");
    let words = ["4 rows in, 0 rows out, 3 rows dropped, 1 row rejected"];
    let output = sandbox.says(&format!("{RUN} orders.csv --rejects r.csv"), 0, &words).stdout;
    assert_eq!(output, "order,customer,region,name\n");
    let expected = "order,customer,_row,_lookup,_reason\nc,2,3,regions,miss\n";
    assert_eq!(sandbox.read("r.csv"), expected);
}

#[test]
fn a_faulty_job_is_refused_with_its_place() {
    let sandbox = with_job("");
    for (job, flags, word) in [
        (String::new(), "", "at least one [[lookup]]"),
        (
            format!("{CUSTOMER}{REGION}on_mis = 'drop'"),
            "",
            "lookup 2: there is no option \"on_mis\"",
        ),
        (format!("{CUSTOMER}on_miss = 'dorp'"), "", "lookup 1: on_miss: unknown variant `dorp`"),
        (format!("{CUSTOMER}select = ['name'\n"), "", "job.toml\": line 4"),
        ("[[lookup]]\non = 'id'".into(), "", "lookup 1: it needs reference"),
        (
            format!("{CUSTOMER}[[lookup]]\nreference = 'no.fs'"),
            "",
            format!("lookup 2: cannot open {:?}", std::path::Path::new("jobs").join("no.fs"))
                .as_str(),
        ),
        (format!("{REGION}{CUSTOMER}"), "", "no column is named \"region\""),
        (format!("output = 'x.csv'\n{CUSTOMER}"), "", "there is no option \"output\""),
        (format!("on_miss = 'drop'\n{CUSTOMER}"), "", "on_miss belongs inside a [[lookup]]"),
        (CUSTOMER.into(), "--select name", "select belongs inside a [[lookup]]"),
        (format!("{CUSTOMER}on_miss = 'reject'"), "", "needs --rejects"),
        (format!("{CUSTOMER}on_miss = 'drop'"), "--rejects r.csv", "no lookup would use"),
    ] {
        sandbox.write("jobs/job.toml", job);
        assert_eq!(sandbox.says(&format!("{RUN} orders.csv {flags}"), 2, &[word]).stdout, "");
    }
}

#[test]
fn variables_of_the_environment_fill_values_and_must_be_set() {
    let lookup = "[[lookup]]\nreference = '${DATA}/customers.fs'\non = 'customer=id'\n\
        select = ['name']\ndefault = { name = '${WHO}, $${WHO} or ${1}' }\n";
    let sandbox = with_job(&format!("threads = '${{CORES}}'\n{lookup}"));
    let run = format!("CORES=2 WHO=\"'#]\" {RUN} orders.csv");
    let rows = sandbox.ok(&format!("DATA=$PWD {run}"));
    assert_eq!(rows.lines().nth(2), Some("b,9,\"'#], ${WHO} or ${1}\""));
    sandbox.says(&format!("unset DATA; {run}"), 2, &["job.toml", "${DATA}", "not set"]);
    sandbox.write("jobs/job.toml", lookup.replace("DATA", "DATA:-.."));
    sandbox.says(&run, 2, &["only a name"]);
}

#[test]
fn a_job_may_have_a_thousand_lookups() {
    let lookup = |n| format!("{CUSTOMER}select = 'name:name{n}'\n");
    let sandbox = with_job(&(0..1000).map(lookup).collect::<String>());
    let output = sandbox.ok(&format!("{RUN} orders.csv"));
    assert_eq!(output.lines().last(), Some(&*format!("d,1{}", ",Acme".repeat(1000))));
}

#[test]
fn no_output_replaces_the_job_file() {
    let sandbox = with_job(CUSTOMER);
    for flag in ["--stats", "--format csv -o"] {
        sandbox.says(&format!("{RUN} orders.csv {flag} jobs/job.toml"), 2, &["already read"]);
    }
    assert_eq!(sandbox.ok("cat jobs/job.toml"), CUSTOMER);
}

#[test]
fn a_plain_reference_tells_of_its_one_null_key() {
    let sandbox = with_job(&format!("{CUSTOMER}{REGION}"));
    sandbox.write("jobs/regions.csv", "region,name\nn,North\n,Nowhere\n");
    sandbox.says(&format!("{RUN} orders.csv"), 0, &["left out 1 row whose key is null"]);
}
