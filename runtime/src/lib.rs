//! OpenCode's plugin system as one library and binary, with no Bun or Node.
