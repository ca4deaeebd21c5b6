from tonguereport.cli import main

main()
