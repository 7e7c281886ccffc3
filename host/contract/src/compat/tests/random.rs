//! Random schemas, edits to them, and values made of their declared properties.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const NAMES: [&str; 4] = ["amount", "city", "kind", "recipient"];
const TEXTS: [&str; 6] = ["", "a", "b", "ab", "abc", "bbbbb"];
const TYPES: [&str; 5] = ["integer", "number", "string", "boolean", "null"];

pub struct Random(pub Rng);

impl Random {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.0.usize(..from.len())]
    }

    /// A schema with one definition, which may refer to itself from inside a value.
    pub fn document(&mut self) -> Value {
        let mut root = self.object(2);
        root["$defs"] = json!({"node": self.object(1)});
        root
    }

    fn object(&mut self, depth: u8) -> Value {
        let mut object = json!({"type": "object", "properties": {}});
        for _ in 0..self.0.u8(1..4) {
            object["properties"][self.pick(&NAMES)] = self.schema(depth);
        }
        self.add_rule(&mut object);
        object
    }

    fn schema(&mut self, depth: u8) -> Value {
        let mut schema = match self.0.u8(..if depth == 0 { 6 } else { 12 }) {
            0..3 => json!({"type": self.pick(&TYPES[..4])}),
            3 => json!({"type": [self.pick(&TYPES[..4]), "null"]}),
            4 => json!({"enum": [self.pick(&TEXTS), self.0.i8(0..3)]}),
            5 => return json!({"$ref": "#/$defs/node"}),
            6 | 7 => self.object(depth - 1),
            8 => json!({"type": "array", "items": self.schema(depth - 1)}),
            9 => json!({"type": "object", "additionalProperties": self.schema(depth - 1)}),
            _ => {
                let keyword = self.pick(&["anyOf", "oneOf", "allOf"]);
                json!({keyword: [self.schema(depth - 1), self.schema(depth - 1)]})
            }
        };
        if self.0.bool() {
            self.add_rule(&mut schema);
        }
        schema
    }

    fn add_rule(&mut self, schema: &mut Value) {
        let (size, name) = (self.0.u8(..4), self.pick(&NAMES));
        let declared = schema["properties"].as_object().into_iter().flatten();
        let required: Vec<_> = declared.map(|it| it.0).filter(|_| self.0.bool()).collect();
        let rules = match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("integer" | "number") => json!({
                "minimum": size, "maximum": size, "exclusiveMinimum": f64::from(size) / 2.0,
                "exclusiveMaximum": size, "multipleOf": size + 1, "not": {"const": size},
            }),
            Some("string") => json!({
                "minLength": size, "maxLength": size, "pattern": self.pick(&["^a", "b$"]),
                "enum": TEXTS[..=usize::from(size)],
            }),
            Some("array") => json!({
                "minItems": size, "maxItems": size, "uniqueItems": true,
                "prefixItems": [self.schema(0)], "contains": self.schema(0),
            }),
            Some("object") if self.0.bool() => json!({"required": required}),
            Some("object") => json!({
                "additionalProperties": self.0.bool(), "minProperties": size,
                "maxProperties": size, "dependentRequired": {name: required},
                "patternProperties": {"^c": self.schema(0)}, "not": {"required": [name]},
            }),
            _ => json!({"description": name}),
        };
        let rules = rules.as_object().unwrap();
        let (keyword, rule) = self.0.choice(rules).unwrap();
        schema[keyword] = rule.clone();
    }

    /// Changes this schema or one inside it.
    pub fn edit(&mut self, schema: &mut Value) {
        let mut inside: Vec<&mut Value> = Vec::new();
        let descends = self.0.u8(..4) > 0;
        for (keyword, value) in schema.as_object_mut().unwrap() {
            match (keyword.as_str(), value) {
                ("properties" | "$defs", Value::Object(all)) => inside.extend(all.values_mut()),
                ("anyOf" | "oneOf" | "allOf", Value::Array(all)) => inside.extend(all),
                ("items" | "additionalProperties", one @ Value::Object(_)) => inside.push(one),
                _ => {}
            }
        }
        if let Some(inner) = self.0.choice(inside).filter(|_| descends) {
            return self.edit(inner);
        }
        let keywords = schema.as_object_mut().unwrap();
        let keyword = self.0.choice(keywords.keys().cloned()).unwrap_or_default();
        match (self.0.u8(..4), keyword.as_str(), keywords.get_mut(&keyword)) {
            (0, "type", Some(kind)) => *kind = json!(self.pick(&TYPES)),
            (0 | 1, "properties", Some(all)) => all[self.pick(&NAMES)] = self.schema(0),
            (0 | 1, "anyOf" | "oneOf" | "allOf", Some(Value::Array(all))) => {
                all.push(self.schema(0));
            }
            (0 | 1, "enum", Some(Value::Array(all))) => all.push(json!("new")),
            (2, keyword, Some(_)) if keyword != "$defs" => drop(keywords.remove(keyword)),
            _ => self.add_rule(schema),
        }
    }

    /// A value of about the right shape. The validator decides whether it fits.
    pub fn value(&mut self, root: &Value, schema: &Value, depth: u8) -> Value {
        if schema.get("$ref").is_some() {
            return self.value(root, &root["$defs"]["node"], depth);
        }
        if let Some(listed) = schema["enum"].as_array() {
            return self.0.choice(listed).unwrap().clone();
        }
        for keyword in ["anyOf", "oneOf", "allOf"] {
            if let Some(branches) = schema[keyword].as_array() {
                let branch = self.0.choice(branches).unwrap();
                return self.value(root, branch, depth);
            }
        }
        let kind = match &schema["type"] {
            Value::String(kind) => kind,
            Value::Array(kinds) => self.0.choice(kinds).unwrap().as_str().unwrap(),
            _ if schema.get("properties").is_some() && self.0.bool() => "object",
            _ => self.pick(&TYPES),
        };
        match kind {
            "integer" => json!(self.0.i8(-1..7)),
            "number" => json!(f64::from(self.0.i8(-2..10)) / 2.0),
            "string" => json!(self.pick(&TEXTS)),
            "boolean" => json!(self.0.bool()),
            "array" if depth > 0 => (0..self.0.usize(..5))
                .map(|index| {
                    let item = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
                    self.value(root, item, depth - 1)
                })
                .collect(),
            "object" if depth > 0 => self.members(root, schema, depth - 1).into(),
            _ => Value::Null,
        }
    }

    fn members(&mut self, root: &Value, schema: &Value, depth: u8) -> Map<String, Value> {
        let mut members = Map::new();
        let required = schema["required"].as_array();
        for name in NAMES {
            let of_map = schema
                .get("additionalProperties")
                .filter(|it| it.is_object());
            let is_required = required.is_some_and(|all| all.contains(&json!(name)));
            if let Some(member) = schema["properties"].get(name).or(of_map)
                && (is_required || self.0.bool())
            {
                members.insert(name.into(), self.value(root, member, depth));
            }
        }
        members
    }
}
