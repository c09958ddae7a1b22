from dexaflow.cli import main

main()
