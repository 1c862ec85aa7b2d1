from benchmarks.answers import main

main()
