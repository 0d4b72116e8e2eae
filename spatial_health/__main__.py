from spatial_health.cli import main

main()
