from gatejax.cli.main import main

main()
