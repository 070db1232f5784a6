from evalops.cli.main import main

main()
