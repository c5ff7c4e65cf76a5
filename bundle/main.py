"""The bundle's entry point. kalender's packages lie beside it, and uv brings all others."""

from kalender.cli.desktop import main

main()
