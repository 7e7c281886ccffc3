//! MCP, OpenAPI, other languages and components written for other hosts.

mod agent_http;
mod callbacks;
mod dev;
mod exports;
mod languages;
mod lost_responses;
mod rust_client;
mod wit_values;

mod help;
mod mcp;
mod openapi;
mod tool_definitions;
