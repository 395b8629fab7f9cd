"""Result folders, tables, pictures and pages."""
