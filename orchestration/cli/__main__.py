from cogspan.orchestration.cli.main import main

main()
