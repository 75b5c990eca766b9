//! Help, colour and secrets.

use crate::{adcp, run};

fn help(words: &[&str]) -> String {
    let (code, text, _) = run(adcp().args(words).arg("--help"));
    assert_eq!(code, 0, "{words:?}");
    text
}

/// The subcommands that a help text lists.
fn commands(help: &str) -> Vec<&str> {
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect()
}

#[test]
fn every_command_has_examples_whose_options_exist() {
    let top = help(&[]);
    assert!(top.contains("Exit codes") && commands(&top).contains(&"new"), "{top}");
    for name in commands(&top) {
        let own = help(&[name]);
        let (options, examples) =
            own.split_once("Examples:").unwrap_or_else(|| panic!("{name} has no examples"));
        let examples: Vec<_> =
            examples.lines().filter(|line| line.starts_with(&format!("  adcp {name}"))).collect();
        assert!(!examples.is_empty(), "{own}");
        for example in examples {
            let inner = example.split(' ').find(|word| commands(&own).contains(word));
            let options = inner.map(|inner| help(&[name, inner])).unwrap_or_default() + options;
            for flag in example.split(' ').filter(|word| word.starts_with("--")) {
                assert!(options.contains(flag), "{example}: {flag}");
            }
        }
    }
}

#[test]
fn no_color_wins_even_where_colour_is_forced() {
    let coloured = |no_color: &str| {
        let (_, text, _) =
            run(adcp().arg("--help").env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color));
        text.contains('\u{1b}')
    };
    assert_eq!((coloured(""), coloured("1")), (true, false));
}

#[test]
fn help_names_the_variables_and_never_their_values() {
    let rows: [(&[&str], _); 5] = [
        (&["call"], "ADCP_AUTH_TOKEN"),
        (&["call"], "ADCP_CLIENT_SECRET"),
        (&["storyboard", "run"], "ADCP_AUTH_TOKEN"),
        (&["claims"], "ADCP_STORE"),
        (&["work"], "ADCP_STORE"),
    ];
    for (words, variable) in rows {
        let (_, text, _) = run(adcp().args(words).arg("--help").env(variable, "hunter2"));
        assert!(text.contains(variable) && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn wrong_usage_exits_2() {
    for words in [
        &["no-such-command"][..],
        &["call"],
        &["call", "not a URL"],
        &["new", "x", "--specialism", "none"],
    ] {
        let (code, out, error) = run(adcp().args(words));
        assert_eq!((code, &*out, error.starts_with("error")), (2, "", true), "{words:?}: {error}");
    }
}
