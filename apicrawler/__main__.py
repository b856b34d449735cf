from apicrawler.cli import main

main()
