name: snapshot_skill
version: 1.0
component: snapshot_skill.wasm
