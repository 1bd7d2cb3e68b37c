func.func @f(%a: index, %b: index, %n: index, %step: index, %c: i1, %m: memref<?xindex>) {
  %sum = arith.addi %a, %a : index
  %x = memref.load %m[%sum] : memref<?xindex>  // expect: depends_on(%x, %a), depends_on(%x, %m)
  memref.store %b, %m[%n] : memref<?xindex>
  %y = memref.load %m[%n] : memref<?xindex>    // expect-not: depends_on(%y, %b); depends_on(%y, %y); depends_on(%a, _)
  %either = scf.if %c -> index {               // expect: depends_on(%either, %a), depends_on(%either, %b), !depends_on(%either, %c)
    scf.yield %x : index
  } else {
    scf.yield %b : index
  }
  %r:2 = scf.for %i = %a to %n step %step iter_args(%total = %a, %kept = %b) -> (index, index) {
    // expect: depends_on(%i, %a), depends_on(%i, %step), depends_on(%i, %i), !depends_on(%i, %n)
    %more = arith.addi %total, %y : index      // expect: depends_on(%total, %y), depends_on(%more, %more)
    scf.yield %more, %kept : index, index      // expect: depends_on(%r#0, %y), depends_on(%r#1, %b), !depends_on(%r#1, %a)
  }
  %w = scf.while (%k = %a) : (index) -> index {  // expect: depends_on(%w, %a), depends_on(%w, %b), !depends_on(%w, %c)
    scf.condition(%c) %k : index
  } do {
  ^body(%given: index):
    %on = arith.addi %given, %b : index
    scf.yield %on : index
  }
  %all = scf.parallel (%lane) = (%a) to (%n) step (%step) init (%b) -> index {
    // expect: depends_on(%all, %lane), depends_on(%all, %b), !depends_on(%lane, %b), !depends_on(%lane, %n)
    scf.reduce(%lane : index) {
    ^combine(%left: index, %right: index):
      %both = arith.addi %left, %right : index
      scf.reduce.return %both : index
    }
  }
  return
}

// flags: --ignore cannot-lower
