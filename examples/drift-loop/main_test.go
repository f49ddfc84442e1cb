package main

func Example() {
	main()
	// Output:
	// read_spec → the spec has 3 sections
	// run_tests → 41 passed
	// [drift-guard site=tool_result_appendix]
	// - from reviewer: section 2 changed this morning
	// - from lead: status?
	// write_summary → saved
}
