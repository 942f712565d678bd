create table millrace_ledger (
	target     text not null,
	output     text not null,
	version    integer not null,
	job        text not null default '',
	epoch      bigint not null default 0,
	batch_time timestamptz,
	primary key (target, output)
);
insert into millrace_ledger values ('t', 'out', 1, '5f0c8d2e', 3, '2023-11-14 22:13:20.123+00');
