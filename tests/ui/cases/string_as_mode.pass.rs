include!("../support.rs");

fn account() -> Account<MySeller> {
    Account::new("acct-1", Mode::Sandbox, ())
}
