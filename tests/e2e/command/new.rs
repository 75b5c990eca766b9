//! `adcp new`.

use std::fs::{self, read_to_string};
use std::path::Path;

use adcp::mock::Specialism;
use adcp::storyboard::Bundle;
use adcp::testing::{AgentProcess, MockServer};
use adcp_tests::programs::{self, root};

use crate::{adcp, run};

/// The example of each of [`Specialism::ALL`].
const EXAMPLES: [&str; 7] = [
    "guaranteed_seller",
    "non_guaranteed_seller",
    "social_seller",
    "signals_agent",
    "creative_template_agent",
    "creative_ad_server_agent",
    "si_agent",
];

fn new(dir: &Path, specialism: Specialism) {
    let mut command = adcp();
    command.arg("new").arg(dir).args(["--specialism", specialism.as_str(), "--sdk-path", "adcp"]);
    let (code, _, error) = run(command.current_dir(root()));
    assert_eq!(code, 0, "{error}");
}

async fn mock(specialism: Specialism) -> MockServer {
    MockServer::spawn_with(env!("CARGO_BIN_EXE_adcp-mock"), specialism.as_str()).await.unwrap()
}

/// The project's code is the example's, so the example's program stands in for a build of it.
#[tokio::test]
async fn each_project_has_its_examples_code_and_passes_its_storyboard() {
    for (specialism, example) in Specialism::ALL.into_iter().zip(EXAMPLES) {
        let project = tempfile::tempdir().unwrap();
        let project = project.path();
        new(project, specialism);
        let code = |path: &Path| {
            let text = read_to_string(path).unwrap();
            let lines =
                text.lines().filter(|line| !line.starts_with("//!") && !line.starts_with("#[path"));
            lines.collect::<Vec<_>>().join("\n")
        };
        for file in
            fs::read_dir(root().join("adcp/examples").join(example)).unwrap().map(Result::unwrap)
        {
            assert_eq!(code(&project.join("src").join(file.file_name())), code(&file.path()));
        }
        let main = read_to_string(project.join("src/main.rs")).unwrap();
        assert!(!main.contains("--example") && !main.contains("#[path"), "{main}");
        assert_eq!(main.contains("mod publisher;"), project.join("src/publisher/mod.rs").exists());
        assert_eq!(
            read_to_string(project.join("src/bin/adcp-mock.rs")).unwrap().lines().count(),
            3
        );
        assert!(read_to_string(project.join("clippy.toml")).unwrap().contains("reqwest::Client"));

        assert!(read_to_string(project.join(".gitignore")).unwrap().contains("*.db"));
        let config = read_to_string(project.join("agent.toml")).unwrap();
        assert_eq!(config.matches("[[caller]]").count(), config.matches("mode = \"mock\"").count());

        let mock = mock(specialism).await;
        let agent =
            AgentProcess::spawn(programs::example(example), project.join("agent.toml"), &mock)
                .await
                .unwrap();
        let story = Bundle::builtin().file(project.join("storyboards/main.yaml")).unwrap();
        story.run(&agent.client().unwrap()).await.unwrap().assert_passed();
        assert!(mock.traffic().await.unwrap().total() > 0);
    }
}

#[tokio::test]
async fn a_test_agent_has_no_live_upstream_or_caller_and_needs_none_of_their_secrets() {
    let (project, mock) = (tempfile::tempdir().unwrap(), mock(Specialism::SalesGuaranteed).await);
    new(project.path(), Specialism::SalesGuaranteed);
    let config = project.path().join("agent.toml");
    let live = "[upstream.live]\nurl = 'https://ads.example'\ntoken_env = 'UNSET_LIVE_TOKEN'\n\
        [[caller]]\nname = 'real'\ntoken = 'real-token'\ntenant = 't'\n";
    let text = format!("\u{feff}{}\n{live}", read_to_string(&config).unwrap());
    fs::write(&config, text.replace('\n', "\r\n")).unwrap();
    let program = programs::example("guaranteed_seller");
    let agent = AgentProcess::spawn(&program, &config, &mock).await.unwrap();
    let refused =
        agent.client().unwrap().bearer("real-token").get_products(adcp_tests::buyer::ask()).await;
    assert!(refused.unwrap_err().code().as_str().starts_with("AUTH_"));

    fs::write(&config, "listen = 1\ntoken = \"hunter2").unwrap();
    let error = AgentProcess::spawn(&program, &config, &mock).await.unwrap_err().to_string();
    assert!(error.contains("agent.toml: line 2") && !error.contains("hunter2"), "{error}");
}

#[test]
fn any_folder_name_gives_a_package_name_and_no_file_is_replaced() {
    let parent = tempfile::tempdir().unwrap();
    for (folder, name) in [
        ("My \"Seller\" é", "my-seller"),
        ("7up", "agent-7up"),
        ("adcp", "agent-adcp"),
        ("é", "agent"),
    ] {
        let dir = parent.path().join(folder);
        fs::create_dir_all(dir.join(".git")).unwrap();
        new(&dir, Specialism::SalesGuaranteed);
        let manifest = read_to_string(dir.join("Cargo.toml")).unwrap();
        assert!(
            manifest.contains(&format!("name = \"{name}\"\n")) && !manifest.contains('%'),
            "{manifest}"
        );
        assert!(
            manifest.contains(&format!("path = {:?}", root().join("adcp").canonicalize().unwrap())),
            "{manifest}"
        );
    }
    for existing in ["notes.txt", ".gitignore"] {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(existing), "mine").unwrap();
        let (code, _, error) = run(adcp().arg("new").arg(dir.path()));
        assert!(code == 2 && error.contains(existing), "{error}");
        assert_eq!(
            (
                dir.path().read_dir().unwrap().count(),
                &*read_to_string(dir.path().join(existing)).unwrap()
            ),
            (1, "mine")
        );
    }
    let (code, _, error) = run(adcp().args(["new", "x", "--sdk-path", "7up"]).current_dir(&parent));
    assert!(
        code == 2 && error.contains("not the `adcp` crate") && !parent.path().join("x").exists(),
        "{error}"
    );
}

#[test]
fn an_installed_command_names_the_source_that_it_came_from() {
    let rows = [
        (
            "git+https://git.example/sdk?branch=main#0123abc",
            r#"git = "https://git.example/sdk", rev = "0123abc""#.to_owned(),
        ),
        ("sparse+https://registry.example/", format!("version = {:?}", env!("CARGO_PKG_VERSION"))),
    ];
    // A link needs the same file system. A copy could still be open in another test's child when it is run.
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = home.path().join("bin/adcp");
    fs::create_dir(home.path().join("bin")).unwrap();
    fs::hard_link(programs::binary("adcp"), &program).unwrap();
    for (source, dependency) in rows {
        let record = serde_json::json!({ "installs": { format!("adcp {} ({source})", env!("CARGO_PKG_VERSION")): {} } });
        fs::write(home.path().join(".crates2.json"), record.to_string()).unwrap();
        let dir = tempfile::tempdir().unwrap();
        assert_eq!(run(std::process::Command::new(&program).arg("new").arg(dir.path())).0, 0);
        let manifest = read_to_string(dir.path().join("Cargo.toml")).unwrap();
        assert!(manifest.contains(&format!("adcp = {{ {dependency},")), "{manifest}");
    }
}

#[test]
#[ignore = "builds the SDK again: cargo test --workspace --test command -- --ignored"]
fn each_project_builds_and_passes_its_own_tests() {
    let (parent, target) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("new"));
    for specialism in Specialism::ALL {
        let dir = parent.path().join(specialism.as_str());
        new(&dir, specialism);
        fs::copy(root().join("Cargo.lock"), dir.join("Cargo.lock")).unwrap();
        let (code, out, error) =
            run(programs::cargo().arg("test").current_dir(&dir).env("CARGO_TARGET_DIR", &target));
        assert!(code == 0 && out.contains("passes_its_own_storyboard ... ok"), "{out}\n{error}");
    }
}

#[test]
#[ignore = "builds the SDK again: cargo test --workspace --test command -- --ignored"]
fn each_project_on_an_ad_server_builds_and_is_certified() {
    let (parent, target) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("new"));
    for upstream in ["revive", "google-ad-manager"] {
        let dir = parent.path().join(format!("{upstream}-agent"));
        let mut command = adcp();
        command.arg("new").arg(&dir).args(["--upstream", upstream, "--sdk-path", "adcp"]);
        let (code, _, error) = run(command.current_dir(root()));
        assert_eq!(code, 0, "{error}");
        fs::copy(root().join("Cargo.lock"), dir.join("Cargo.lock")).unwrap();
        let (code, out, error) =
            run(programs::cargo().arg("test").current_dir(&dir).env("CARGO_TARGET_DIR", &target));
        assert!(code == 0 && out.contains("certified_on_the_fake ... ok"), "{out}\n{error}");
    }
}

#[tokio::test]
async fn a_governance_project_has_no_mock_and_passes_its_storyboard() {
    let project = tempfile::tempdir().unwrap();
    let project = project.path();
    let mut command = adcp();
    command.arg("new").arg(project).args(["--specialism", "governance-spend-authority"]);
    let (code, _, error) = run(command.args(["--sdk-path", "adcp"]).current_dir(root()));
    assert_eq!(code, 0, "{error}");
    assert!(project.join("src/ledger.rs").exists() && !project.join("src/bin").exists());
    assert!(read_to_string(project.join("tests/storyboards.rs")).unwrap().contains("spawn_alone"));

    // The agent would otherwise make its key in this test's working folder.
    let config = project.join("agent.toml");
    let key_file = format!("key_file = '{}'\n#", project.join("key.pem").display());
    fs::write(&config, read_to_string(&config).unwrap().replace("key_file", &key_file)).unwrap();
    let agent =
        AgentProcess::spawn_alone(programs::example("governance_agent"), config).await.unwrap();
    let story = Bundle::builtin().file(project.join("storyboards/main.yaml")).unwrap();
    story.run(&agent.client().unwrap()).await.unwrap().assert_passed();
}
