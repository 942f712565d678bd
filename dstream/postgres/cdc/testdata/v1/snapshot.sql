create table millrace_shop (n bigint not null, start bigint not null, relation oid not null, vals text[] not null, primary key (n));
insert into millrace_shop values
	(1, 24000000, 16400, '{7,"2023-11-14 22:13:20.5+00","a \"b\""}'),
	(2, 24000000, 16400, '{8,"1999-12-31 23:59:59+00",NULL}'),
	(3, 24000000, 16400, '{9,"2000-01-01 00:00:00+00",""}');
