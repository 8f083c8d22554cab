-- The table in which order-lines.conf looks up categories. The job creates the tables that it writes to.
CREATE TABLE products (
  sku      VARCHAR(32) PRIMARY KEY,
  category VARCHAR(50)
);
INSERT INTO products VALUES ('MUG-BLUE', 'kitchen'), ('KETTLE', 'kitchen'), ('PEN-RED', 'office');
