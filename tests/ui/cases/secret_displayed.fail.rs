include!("../support.rs");

fn show(secret: Secret<Live>) -> String {
    format!("{secret}")
}
