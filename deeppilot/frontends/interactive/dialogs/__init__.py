"""What the interactive front ends ask the user, and who gets each key meanwhile. They only draw it differently."""
