"""The kind `operators`: checking every operator in the table that torch tests itself by."""
