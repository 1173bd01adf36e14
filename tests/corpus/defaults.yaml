# For the templates in NEED_DEFAULTS, whose nested templates need values too.
parameter_defaults:
  expiration: "2099-01-01T00:00:00"
  public_net_id: public
