from harmony_assets.cli.main import main

main()
