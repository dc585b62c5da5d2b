//! Permissions, and files that are not the fileset's.

use crate::with_fileset;

/// Defines `restricted`, which runs a command for which permissions count even under root.
const RESTRICTED: &str = r#"restricted() {
    if [ "$(id -u)" = 0 ]; then setpriv --bounding-set -all --inh-caps -all "$@"; else "$@"; fi
}
"#;

#[test]
#[cfg_attr(windows, ignore = "needs Unix's permissions")]
fn a_read_only_fileset_can_be_read_and_not_changed() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    sandbox.ok("rm ref.fs/fileset.lock; chmod -R a-w ref.fs");
    let run = |command| format!("{RESTRICTED}restricted fileset {command}");
    assert_eq!(sandbox.ok(&run("probe ref.fs ref.csv --reload")), "k,v,v_right\n1,a,a\n");
    for command in ["get ref.fs 1", "info ref.fs", "dump ref.fs", "verify ref.fs"] {
        sandbox.ok(&run(command));
    }
    sandbox.says(&run("update ref.fs ref.csv"), 2, &["ref.fs", "Permission denied"]);
    assert_eq!(sandbox.list("ref.fs").len(), 3);
    sandbox.ok("chmod -R u+w ref.fs");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix's permissions")]
fn a_new_fileset_follows_the_umask_and_later_generations_keep_its_permissions() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    let modes = "stat -c %a new.fs new.fs/* | uniq";
    let built = sandbox.ok(&format!("umask 027; fileset build ref.csv -o new.fs --key k; {modes}"));
    assert_eq!(built, "750\n640\n");
    for umask in ["000", "077"] {
        for writer in
            ["build ref.csv -o new.fs --key k", "update new.fs ref.csv", "rollback new.fs"]
        {
            assert_eq!(sandbox.ok(&format!("umask {umask}; fileset {writer}; {modes}")), built);
        }
    }
}

#[test]
fn an_output_that_holds_something_else_is_refused_and_untouched() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    sandbox.write("papers/g1.manifest", "mine").write("hidden/.profile", "mine");
    for output in ["papers", "hidden", "ref.csv", "."] {
        let script = format!("fileset build ref.csv -o {output} --key k");
        sandbox.says(&script, 2, &["neither a fileset nor an empty folder"]);
    }
    sandbox.says("fileset update papers ref.csv", 2, &["not a fileset"]);
    assert_eq!([sandbox.list("papers"), sandbox.list("hidden")], [["g1.manifest"], [".profile"]]);
    assert_eq!(sandbox.read("ref.csv"), "k,v\n1,a\n");
    sandbox.ok("mkdir empty; fileset build ref.csv -o empty --key k");
}

#[test]
fn other_files_in_a_fileset_outlive_its_generations() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k --keep 1");
    sandbox.write("ref.fs/README", "mine").write("ref.fs/g1.manifest.bak", "mine");
    sandbox.ok("fileset build ref.csv -o ref.fs --key k");
    assert_eq!(sandbox.ok("cat ref.fs/README ref.fs/g1*"), "minemine");
}

#[test]
fn a_first_build_that_fails_leaves_no_folder() {
    let sandbox = fileset_tests::sandbox!();
    sandbox.says("printf 'k\\n1\\n1\\n' | fileset build -o ref.fs --key k", 1, &["duplicate"]);
    assert_eq!(sandbox.list("."), [""; 0]);
}

#[test]
fn a_fileset_is_not_mistaken_for_a_folder_of_tables() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    for command in ["probe ref.csv ref.fs --on k", "build ref.fs -o new.fs --key k"] {
        sandbox.says(&format!("fileset {command}"), 2, &["\"ref.fs\" is a fileset"]);
    }
    sandbox.says("fileset build . -o new.fs --key k", 2, &["inside the source"]);
    assert_eq!(sandbox.list("."), ["ref.csv", "ref.fs"]);
}
