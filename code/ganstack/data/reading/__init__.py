"""Reading folders, archives, tables and pickles as people save them."""
