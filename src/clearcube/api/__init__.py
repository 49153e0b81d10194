"""The public functions, one module each. `clearcube` exports them."""
