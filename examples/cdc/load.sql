-- A script for pgbench -n -f load.sql. Each transaction places an order, and makes one other change.
\set customer random(1, 1100)
\set other random(1, 1100)
\set order random(1, 20000)
\set cents random(1, 10000)
\set kind random(1, 100)
begin;
insert into orders (customer_id, cents) values (:customer, :cents);
\if :kind <= 30
update orders set cents = cents + :cents where id = :order;
\elif :kind <= 50
update orders set customer_id = :other where id = :order;
\elif :kind <= 60
update orders set id = default where id = :order;
\elif :kind <= 75
delete from orders where id = :order;
\elif :kind <= 76
delete from orders where customer_id = :other;
\elif :kind <= 80
delete from customers where id = :other;
\else
insert into customers values (:other, 'customer ' || :cents) on conflict (id) do update set name = excluded.name;
\endif
\if :cents <= 500
rollback;
\else
commit;
\endif
