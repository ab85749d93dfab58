from jetd.cli import main

main()
