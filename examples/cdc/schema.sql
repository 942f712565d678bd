-- The tables that the example follows, with 1,000 customers and 20,000 orders.
create table customers (id bigint primary key, name text not null);
create table orders (id bigserial primary key, customer_id bigint not null, cents bigint not null);

-- Otherwise an update that left a long name as it was would not send that name.
alter table customers replica identity full;

insert into customers select i, 'customer ' || i from generate_series(1, 1000) i;
insert into orders (customer_id, cents) select 1 + i % 1000, 100 + i % 9901 from generate_series(1, 20000) i;
