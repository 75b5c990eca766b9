include!("../support.rs");

fn promote(mut account: Account<MySeller>) -> Account<MySeller> {
    account.identity.mode = Mode::Live;
    account
}
