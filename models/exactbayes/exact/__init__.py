"""The posterior type, and closed forms."""
