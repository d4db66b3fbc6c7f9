version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
  except:
    # Predict and PredictStream share their messages on purpose.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
