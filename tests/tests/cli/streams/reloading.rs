//! `--reload`, while the fileset is replaced and updated.

use std::fs;

use super::{Live, stats, with_reference};

#[test]
fn a_fileset_that_is_absent_or_half_copied_is_ridden_out() {
    let sandbox = with_reference();
    sandbox.ok("cp -r r.fs next.fs; printf 'id,v\\n1,b\\n' | fileset build -o next.fs --key id");
    let mut live = Live::start(&sandbox, "r.fs --reload --stats stats.json --batch-wait 1ms");
    live.send("id,step\n1,start\n").sees("out", "1,start,a\n");
    let steps = [
        "rm -r r.fs",
        "mkdir r.fs",
        ": > r.fs/fileset.current",
        "cp next.fs/fileset.current r.fs",
        "head -c 30 next.fs/g2.manifest > r.fs/g2.manifest",
        "cp next.fs/g2.manifest r.fs",
        "for f in next.fs/g2-*; do head -c 10 $f > r.fs/${f#*/}; done",
    ];
    for (number, step) in steps.iter().enumerate() {
        sandbox.ok(step);
        live.send(format!("1,{number}\n")).sees("out", &format!("1,{number},a\n"));
    }
    sandbox.ok("cp next.fs/* r.fs");
    assert_eq!(live.send("1,end\n").sees("out", "1,end,b\n").close(), 0);
    assert_eq!(live.text("err").matches("generation 1 still answers").count(), 1);
    assert!(live.text("err").contains("can be reloaded again"));
    assert_eq!(stats(&sandbox)["lookups"][0]["generation"], 2);
}

#[test]
fn max_age_bounds_an_outage() {
    let sandbox = with_reference();
    let mut live = Live::start(&sandbox, "r.fs --reload --max-age 3s");
    live.send("id\n1\n").sees("out", "1,a\n");
    sandbox.ok("rm -r r.fs; sleep 3");
    assert_eq!(live.send("1\n").sees("err", "--max-age").status(), 1);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn old_generations_are_let_go() {
    let sandbox = with_reference();
    let mut live = Live::start(&sandbox, "r.fs --reload --batch-wait 1ms --rejects r.csv");
    let process = format!("/proc/{}", live.send("id\n").process.id());
    let mut held = Vec::new();
    for round in 0..40 {
        sandbox.ok(&format!("printf 'id,v\\n1,{round}\\n' | fileset build -o r.fs --key id"));
        live.send("1\n").sees("out", &format!("\n1,{round}\n"));
        let maps = fs::read_to_string(format!("{process}/maps")).unwrap();
        let descriptors = fs::read_dir(format!("{process}/fd")).unwrap().count();
        held.push(maps.matches(".partition").count() + descriptors);
    }
    assert!(held[30..].iter().min() <= held[..10].iter().max(), "{held:?}");
}
