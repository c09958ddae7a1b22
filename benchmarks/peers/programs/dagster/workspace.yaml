load_from:
  - grpc_server:
      location_name: jobs
      host: 127.0.0.1
      port:
        env: DAGSTER_CODE_PORT
