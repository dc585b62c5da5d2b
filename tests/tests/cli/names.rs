//! Column names that could be taken for others.

use fileset_tests::sandbox;

#[test]
fn a_column_of_the_reference_that_is_not_its_key_is_not_taken_for_the_key() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,sk,v\n1,101,a\n2,1,b\n").write("in.csv", "sk,other\n1,2\n");
    sandbox.ok("fileset build ref.csv -o ref.fs --key id");
    for command in [
        "probe ref.fs in.csv --select v",
        "probe ref.csv in.csv --key id --select v",
        "explain ref.fs in.csv",
    ] {
        sandbox.says(&format!("fileset {command} --on sk"), 2, &["sk=id"]);
        sandbox.says(&format!("fileset {command} --on SK"), 2, &["SK=id"]);
        sandbox.ok(&format!("fileset {command} --on sk=id; fileset {command} --on other"));
    }
    assert_eq!(
        sandbox.ok("fileset probe ref.csv in.csv --on sk --select v"),
        "sk,other,v\n1,2,b\n"
    );
}

#[test]
fn a_name_that_merely_contains_the_suffix_is_an_ordinary_name() {
    let sandbox = sandbox!();
    sandbox.write("a.csv", "id,user\n1,ada\n").write("b.csv", "code,label\nr,read\n");
    for name in ["user_rights", "user_right_id", "user_right01"] {
        let job = format!(
            "[[lookup]]\nreference = 'a.csv'\non = 'id'\n\
             [[lookup]]\nreference = 'b.csv'\non = '{name}=code'\n"
        );
        // Only the columns that are expected show which row is the header.
        sandbox.write("job.toml", job).write("in.csv", format!("id\nid,{name}\n1,r\n"));
        let expected = format!("id,{name},user,label\n1,r,ada,read\n");
        assert_eq!(sandbox.ok("fileset probe --job job.toml in.csv"), expected);
    }
}

#[test]
fn an_added_json_fields_name_depends_on_its_own_record_alone() {
    let sandbox = sandbox!();
    sandbox.write("a.csv", "id,name\n1,Ann\n").write("b.csv", "who,age\nAnn,30\n");
    sandbox.write("in.jsonl", "{\"id\":1,\"name\":\"own\"}\n{\"id\":1}\n");
    let expected =
        "{\"id\":1,\"name\":\"own\",\"name_right\":\"Ann\"}\n{\"id\":1,\"name\":\"Ann\"}\n";
    for flags in ["", "--rejects r.csv", "--when name!=other"] {
        assert_eq!(sandbox.ok(&format!("fileset probe a.csv in.jsonl --on id {flags}")), expected);
    }
    let job = "[[lookup]]\nreference = 'a.csv'\non = 'id'\n\
        [[lookup]]\nreference = 'b.csv'\non = 'name_right=who'\n";
    let found = sandbox.write("job.toml", job).ok("fileset probe --job job.toml in.jsonl");
    assert_eq!(found, expected.replace('}', ",\"age\":\"30\"}"));
}

#[test]
fn a_job_on_json_equals_a_pipe_of_probes_whichever_record_comes_first() {
    let sandbox = sandbox!();
    sandbox.write("a.csv", "id,name,n\n1,Ann,5\n").write("c.csv", "n,size\n5,small\n7,large\n");
    sandbox.write("b.csv", "who,name\nAnn,added\nown,kept\n");
    sandbox.ok("fileset build a.csv -o a.fs --key id --type n:int");
    let lookups =
        [("a.fs", "id"), ("b.csv", "name=who"), ("c.csv", "n"), ("b.csv", "name_right=who")];
    let job = lookups.map(|(it, on)| format!("[[lookup]]\nreference = '{it}'\non = '{on}'\n"));
    let pipe = lookups.map(|(it, on)| format!("fileset probe {it} --on {on}")).join(" | ");
    sandbox.write("job.toml", job.concat());
    let records =
        ["{\"id\":1}\n", "{\"id\":1,\"name\":\"own\",\"n\":7}\n", "{\"id\":1,\"name\":null}\n"];
    for (first, times) in [(0, 1), (1, 1), (2, 1), (0, 40_000), (1, 20_000)] {
        sandbox.write("in.jsonl", records[first].repeat(times) + &records.concat());
        let found = sandbox.ok("fileset probe --job job.toml in.jsonl");
        assert!(found == sandbox.ok(&format!("< in.jsonl {pipe}")), "{first}: {:.900}", found);
    }
    sandbox.write("in.jsonl", "{\"id\":1,\"n\":\"007\"}\n");
    sandbox.says("fileset probe --job job.toml in.jsonl", 1, &["line 1", "\"007\"", "select"]);
}

#[test]
fn the_work_grows_no_faster_than_the_columns() {
    let sandbox = sandbox!();
    let cpu_seconds = |columns: usize| {
        let names: Vec<_> = (0..columns).map(|column| format!("c{column}")).collect();
        let row = names.join(",");
        sandbox.write("wide.csv", format!("{row}\n{row}\n"));
        sandbox.ok("fileset build wide.csv -o wide.fs --key c0");
        ["update wide.fs wide.csv", "diff wide.fs wide.fs", "probe wide.fs wide.csv"].map(|it| {
            let script = format!("TIMEFORMAT=%U; LC_ALL=C; {{ time fileset -q {it} > out; }} 2>&1");
            sandbox.ok(&script).trim().parse::<f64>().unwrap()
        })
    };
    // Ten times the columns would cost a hundred times as much, were names searched one by one.
    for (few, many) in cpu_seconds(2000).into_iter().zip(cpu_seconds(20_000)) {
        assert!(many < 25.0 * few + 0.3, "{few} s, and then {many} s");
    }
}
