from ganstack.cli import main

raise SystemExit(main())
