include!("../support.rs");

fn route(server: Server<MySeller>) -> Server<MySeller> {
    server.mock("http://127.0.0.1:4500", Mock::secret("token"))
}
