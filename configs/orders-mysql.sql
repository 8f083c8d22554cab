-- The table that orders-mysql.conf writes to.
CREATE TABLE orders (
  id         BIGINT PRIMARY KEY,
  email      VARCHAR(254) NOT NULL,
  sku        VARCHAR(32) NOT NULL,
  quantity   INT NOT NULL,
  total      DECIMAL(10,2) NOT NULL,
  note       VARCHAR(100),
  ordered_at DATETIME(3) NOT NULL
) CHARACTER SET utf8mb4;
