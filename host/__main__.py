from host.cli.main import main

raise SystemExit(main())
