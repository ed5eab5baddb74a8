"""What reports and a model's summary need from the store. It is all read without Prefect."""
