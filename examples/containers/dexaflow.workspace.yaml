schema_version: "1.0"
