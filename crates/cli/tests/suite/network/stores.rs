//! Programs that take their certificate authorities from a store of their own.

use super::on_internet;
use super::secrets::{VALUE, create};
use crate::support::World;

const FETCH: &str = r#"class Fetch {
    public static void main(String[] urls) throws Exception {
        var request = new java.net.URI(urls[0]).toURL().openConnection();
        request.setRequestProperty("X-Key", System.getenv("TOKEN"));
        request.getInputStream().transferTo(System.out);
        System.out.println(System.getProperty("own"));
    }
}"#;

#[test]
fn java_and_gnutls_trust_the_sandboxs_authority() {
    on_internet(World::new(), |world, internet| {
        let own = "JAVA_TOOL_OPTIONS=-Down=kept -Djavax.net.ssl.trustStorePassword=changeit";
        create(world, internet, &["-e", own]);
        world.write("Fetch.java", FETCH);
        assert_eq!(world.sh("java Fetch.java https://api.test").ok(), "hellokept");
        internet.assert_saw(&format!("https://api.test/ {VALUE}"));
        assert_eq!(world.sh("env -i wget -qO- https://api.test").ok(), "hello");

        let plain = world.run(
            &["--allow-host", "api.test"],
            "printenv JAVA_TOOL_OPTIONS; wget https://api.test",
        );
        assert_eq!(plain.stdout, "");
        plain.fails_with("not trusted");
    });
}
