//! Returns its input as it came. It uses bare wit-bindgen, and so states no schemas.

wit_bindgen::generate!({ path: "../../../wit", world: "skillhost:skill/skill", generate_all });

struct Echo;

impl Guest for Echo {
    fn invoke(input: String) -> Result<String, Failure> {
        Ok(input)
    }
}

export!(Echo);
