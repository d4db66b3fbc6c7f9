from flowsift.cli.main import main

main()
