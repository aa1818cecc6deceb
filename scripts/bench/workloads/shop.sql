-- Inserts, an index, a join, a sort and an update: a few million calls inside libsqlite3.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, note TEXT);
INSERT INTO customer SELECT value, printf('customer %d', value) FROM generate_series(1, 1000);
INSERT INTO sale SELECT value, value * 7919 % 1000 + 1, value * 31 % 9973, hex(value * value)
    FROM generate_series(1, 20000);
CREATE INDEX sale_by_customer ON sale(customer);
SELECT name, sum(cents) FROM customer JOIN sale ON sale.customer = customer.id
    GROUP BY name ORDER BY 2 DESC LIMIT 5;
UPDATE sale SET cents = cents + 1 WHERE note LIKE '%33%';
SELECT count(DISTINCT cents) FROM sale;
