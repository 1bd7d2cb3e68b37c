from loomlog.cli import main

main()
