from nextclose.cli import main

main(prog_name="nextclose")
